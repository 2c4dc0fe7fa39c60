"""Whether matches agree on one view: Hough voting, and alignment by a homography."""
