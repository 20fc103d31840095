"""From a decoded image to the planes that the model sees."""
