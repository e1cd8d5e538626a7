"""The Brain Imaging Data Structure, for scalp and intracranial EEG."""
