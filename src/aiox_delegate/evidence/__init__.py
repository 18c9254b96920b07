"""Running the checks and the tests that a review goes by."""
