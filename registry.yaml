# The named variants. A plugin package can ship a file like this one, without `default` and `ablations`.
version: 1
default: paper
# What `stsenet ablate recordings.csv` compares with the default.
ablations: [no-embedding, no-spectral, no-temporal, no-gcse, no-se, linear-head]

variants:
  paper:
    summary: ST-SENet with the STS-HGCN head, as published
    embedding: residual
    spectral: db4-conv
    temporal: strided-conv
    gcse: gcse
    pooling: mean
    head: hgcn
  paper-as-released:
    summary: The authors' released network, whose initialiser replaces db4 with random filters
    spectral: random-conv
  recommended:
    summary: Covariances, spectra, time courses and scattering, under stacked ridge regressions
    embedding: none
    spectral: broadband
    temporal: none
    gcse: none
    pooling: [log-euclidean, {use: spectrum, resolution_hz: 0.5}, segments, scattering, shape]
    head: kernel-stack
  detector:
    summary: Each channel's spectrum against its recent background, for seizures in any montage
    embedding: none
    spectral: broadband
    temporal: none
    gcse: none
    pooling: descriptors
    context: [background, channel-quantiles]
    head: kernel
  log-power:
    summary: Log band power after learned temporal and spatial filters, with a linear head
    embedding: {width: 3, blocks: 0, kernel: 25}
    temporal: none
    gcse: {use: spatial, sets: 4}
    pooling: {use: log-variance, width: 16}
    head: {use: linear, dropout: 0.5}

  no-embedding: {summary: Without the embedding, embedding: none}
  no-spectral: {summary: Without the wavelet branch, spectral: none}
  no-temporal: {summary: Without the temporal branch, temporal: none}
  no-gcse: {summary: Without the gcSE stage, gcse: none}
  no-se: {summary: gcSE without squeeze-excitation, gcse: conv}
  linear-head: {summary: A linear layer in place of the graph head, head: linear}

  nonlinear-embedding: {summary: An embedding with ELU, embedding: nonlinear}
  pywavelets: {summary: The sym5 wavelet, spectral: {use: pywavelets, wavelet: sym5}}
  learnable-wavelet: {summary: A trained orthogonal wavelet that starts at db4, spectral: learnable-wavelet}
  sinc: {summary: Band-pass filters with trained cut-offs, spectral: sinc}
  fir: {summary: Fixed band-pass filters on the paper's bands, spectral: fir}
  clinical-bands: {summary: Fixed band-pass filters on the clinical bands, spectral: {use: fir, bands: clinical}}
  stft: {summary: Short-time Fourier magnitudes, spectral: stft}
  multitaper: {summary: Multitaper band magnitudes, spectral: multitaper}
  anti-aliased: {summary: An anti-aliased temporal branch, temporal: anti-aliased}
  eca: {summary: Efficient channel attention in place of squeeze-excitation, gcse: eca}
  spatial: {summary: Spatial filters in place of gcSE's convolutions, gcse: spatial, pooling: log-variance}
  log-variance: {summary: Log-variance pooling, pooling: log-variance}
  mean-std: {summary: Pooling by mean and standard deviation, pooling: mean-std}
  attention-pooling: {summary: Pooling with learned weights over time, pooling: attention}
