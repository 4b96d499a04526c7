"""The stages of a fine-tuning job. `STAGES` in job.py has their order."""
