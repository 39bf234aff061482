"""Training the model, and measuring its curve and its gain over random picks."""
