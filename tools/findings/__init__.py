"""Builds the shipped `findings` model: a small network that draws maps from the TB networks' features."""
