"""The built-in contexts."""

COMPONENTS = [
    ("background", "context.background:Background", "Each channel's features against its recent background"),
    ("channel-quantiles", "context.quantiles:ChannelQuantiles", "Quantiles over any number of channels"),
]
