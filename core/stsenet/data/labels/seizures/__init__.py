"""The layouts that patients come in. Each module has `list_patients(directory)` and `read_patient`."""
