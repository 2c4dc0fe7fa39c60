"""The HTTP API and its page. It only translates: what a request does is a verb of `Gallery` or `Library`.

A request passes `metrics`, `access` (who may ask), `uploads` (how much they may send) and `retries` to one of the
`routes`, which hands whatever needs the cores to `work`, and enters whatever it changes in the `history`.

With a library, the `librarian` holds what works in the background: `catalogue` keeps it scanned, `reader` answers for
its photos, `keeping` saves it work, `review` ranks the answers, `discovery` groups the photos, and `export` writes
their keywords.
"""
