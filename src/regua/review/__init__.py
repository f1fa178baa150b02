"""What people say of cases and answers: the queue, labels, calibration and drafts."""
