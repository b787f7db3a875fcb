"""Real judges, replayed: hide a set's labels, and reveal those that the queue asks for."""
