"""The stored records of a study, and the scores and tables that follow from them. Numbers only."""
