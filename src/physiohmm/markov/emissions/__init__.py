"""What hidden states emit."""
