"""Task records that pass gates, from draft to done."""
