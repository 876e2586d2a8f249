"""What adapters of servers on PyTorch share: a described GPU, and a load without storage."""
