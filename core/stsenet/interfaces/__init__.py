"""The interfaces of the plugin kinds that are not network stages."""
