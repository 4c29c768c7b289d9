"""What each kind of study measures, labels and scores."""
