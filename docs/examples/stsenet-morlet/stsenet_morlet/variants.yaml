version: 1
variants:
  morlet:
    summary: The paper's network on Morlet envelopes
    extends: paper
    spectral: {use: morlet, cycles: 5}
