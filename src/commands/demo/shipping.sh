# Shipping in cents. It is free from 50.00 up.
shipping() {
  if [ "$1" -gt 5000 ]; then echo 0; else echo 499; fi
}
