"""From records to a model, with no choices to make."""
