"""The two papers' methods. docs/methods.md has them in words.

Each file has a method's formulas as pure functions, and then the model that runs the searches they need. Distances
come in as the engine gives them: squared, int32, and `MISSING` where there is no such neighbour.
"""
