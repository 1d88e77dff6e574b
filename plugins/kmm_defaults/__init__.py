"""What a recipe gets when it says nothing."""
