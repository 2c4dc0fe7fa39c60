"""The default method. docs/default-method.md has the formulas and the measurements behind them.

model.py       the answers, from `looking` and `concepts`
looking.py     which looks a photo gets: a glance, a close look, and second looks turned or enlarged
views.py       how to turn the photo and where to enlarge it
look.py        one view against one shortlist: signals, then probabilities
catalogue.py   the examples as they are searched, and who gets on the shortlist
embedding.py, votes.py, comparison.py    the signals: whole photos, local features, aligned pixels
fusion.py      weighs signals into probabilities, with the fixed `weights.json`
concepts.py    tags with many examples, by `ridge` regression and `calibration`
"""
