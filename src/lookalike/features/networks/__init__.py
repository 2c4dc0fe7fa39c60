"""Pretrained networks on ONNX Runtime.

backbone.py  what every network gives, and how it is converted, kept and run
weights.py   finding or fetching the makers' tensors
vit.py       a vision transformer as an ONNX graph with 8-bit weights

Each of the other files is one backbone: its checkpoint, its graph and its outputs.
"""
