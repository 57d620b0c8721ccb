"""What the large backbones share: fetching them, fitting them to a GPU, and their pictures."""
