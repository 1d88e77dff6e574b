"""What each kind of plugin implements. None of it needs Keras."""
