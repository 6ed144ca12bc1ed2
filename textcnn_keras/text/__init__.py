"""The tokenizer: a character table, a vocabulary and one rule for every script."""
