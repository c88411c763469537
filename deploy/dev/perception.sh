#!/bin/sh
# Asks the vision model about the demo's three payments. With DEMO_VLM_CHECK_ANSWERS=true it must be right.
set -eu
STATELOCK_ARTIFACT_DIR=$(mktemp -d)
export STATELOCK_ARTIFACT_DIR
# Only the second goes to another account.
right=true
sessions=$(statelock demo | sed -n 's/^ *Evidence *//p')
[ -n "$sessions" ]
for session in $sessions; do
  set -- "$session"/action-*/screenshot.jpg
  passed=true
  answer=$(statelock perception-check "$1" -i "The account in the payment form is the account on file." -x on_file=string -x in_form=string) || passed=false
  echo "The right answer is $right. The model's: $answer"
  case $answer in *'"passed"'*) ;; *) exit 1 ;; esac
  [ "${DEMO_VLM_CHECK_ANSWERS:-}" != true ] || [ $passed = $right ] || exit 1
  if [ $right = true ]; then right=false; else right=true; fi
done
