"""`Global.fine_tune`: rewrites a from-scratch recipe for the data at hand. docs/fine-tuning.md gives the evidence."""
