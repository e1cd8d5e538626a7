# Rest against mental arithmetic, in "EEG During Mental Arithmetic Tasks" (Zyma et al. 2019, Data 4(1):14,
# PhysioNet, ODC-By 1.0). List the recordings in a table, point `data.path` at it, and run:
#
#     stsenet ablate docs/examples/eegmat.yaml --out eegmat-results
data: {path: eegmat/recordings.csv, window_s: 4, sfreq: 128}
variants: [paper, no-gcse, linear-head, recommended]
folds: 4
seeds: [2]
