"""Where the embeddings start from."""
