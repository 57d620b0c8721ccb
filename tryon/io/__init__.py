"""Reading and writing: photos, checkpoints, and files from the Hub."""
