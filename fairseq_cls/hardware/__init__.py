"""What makes torch fast on the processor or the card at hand. It knows no network."""
