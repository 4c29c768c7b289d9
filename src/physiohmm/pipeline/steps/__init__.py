"""What each rule does, a module apiece."""
