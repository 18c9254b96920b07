"""Running the checks and the tests on the trees that a review asks about."""
