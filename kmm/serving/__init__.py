"""`kmm serve`: a saved model behind a form and a JSON interface."""
