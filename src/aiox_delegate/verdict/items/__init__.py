"""One file a review item: evidence in, status and findings out."""
