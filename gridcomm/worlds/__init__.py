"""Rules only: how agents move, what they see and what they are paid."""
