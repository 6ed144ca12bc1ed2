"""What takes many training runs: cross-validation, finding wrong labels and tuning."""
