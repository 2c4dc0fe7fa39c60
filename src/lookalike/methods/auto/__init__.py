"""The default method. docs/default-method.md has the formulas and the measurements behind them.

pipeline.py      the steps, in order of cost, until the answer is clear
statements.py    what each example says of each label
embeddings.py    step 1 and 2: whole photos, by whitened label means and ridge regression
matching.py      step 3: a shortlist of examples, and local features matched with theirs
verification.py  step 4: the likeliest examples aligned with the photo, and compared pixel by pixel
views.py         step 5: the photo turned, or a part of it enlarged
fusion.py        signals to probabilities, with the weights that `benchmarks/fitting.py` writes to `weights.json`
"""
