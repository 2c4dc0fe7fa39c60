"""Examples and settings to a fitted model, and a model and a photo to an answer: by `auto`, or as the papers do."""
