version: 1
variants:
  eegnet:
    summary: EEGNet with braindecode's defaults (needs the extra `braindecode`)
    model: eegnet
  shallow-fbcsp-net:
    summary: ShallowFBCSPNet with braindecode's defaults (needs the extra `braindecode`)
    model: shallow-fbcsp-net
  riemann:
    summary: A linear model on covariances in five bands, in tangent space (needs the extra `riemann`)
    model: riemann
