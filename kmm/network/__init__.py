"""All of Keras. Importing this package, or its `backend`, imports none of it."""
