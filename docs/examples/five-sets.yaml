# The study of docs/recommended.md, on window sets in the directory `windows`.
data:
  - {name: eegmat36, path: windows/eegmat36.npz}
  - {name: mi, path: windows/mi.npz}
  - {name: p300, path: windows/p300.npz}
  - {name: schizo, path: windows/schizo.npz}
  - {name: ssvep, path: windows/ssvep.npz}
folds: 4
variants: [recommended, riemann, eegnet, shallow-fbcsp-net]
