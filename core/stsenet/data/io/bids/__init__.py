"""The Brain Imaging Data Structure, for scalp and intracranial EEG."""

from stsenet.data.io.bids.layout import is_bids_root as is_bids_root
