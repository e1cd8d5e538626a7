"""The built-in contexts."""

COMPONENTS = [
    ("background", "context.background:Background", "Each channel's features against its recent background"),
    ("neighbours", "context.neighbours:Neighbours", "The features of the windows before and after"),
    ("channel-quantiles", "context.quantiles:ChannelQuantiles", "Quantiles over any number of channels"),
]
