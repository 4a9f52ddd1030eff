"""Trains the shipped TB networks: a teacher learns from the public labels, and two small networks from both."""
