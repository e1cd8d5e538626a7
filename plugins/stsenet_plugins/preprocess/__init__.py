"""The built-in steps on the continuous signal."""

COMPONENTS = [
    ("notch", "preprocess.filters:Notch", "Removes line noise at one or more frequencies"),
    ("bandpass", "preprocess.filters:BandPass", "Keeps a range of frequencies, or one side of a cut-off"),
    ("bandstop", "preprocess.filters:BandStop", "Removes a range of frequencies"),
    ("keep-bands", "preprocess.filters:KeepBands", "Keeps several ranges of frequencies"),
    ("average-reference", "preprocess.montages:AverageReference", "Subtracts the mean over the channels"),
    ("bipolar", "preprocess.montages:Bipolar", "Takes the differences of pairs of channels"),
    ("select-channels", "preprocess.montages:SelectChannels", "Keeps or drops channels by name"),
]
