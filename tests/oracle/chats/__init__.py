"""Real chat models, damaged as fine-tuning and shipping damage them, and their first chat."""
