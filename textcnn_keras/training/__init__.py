"""From labelled texts to a trained graph."""
