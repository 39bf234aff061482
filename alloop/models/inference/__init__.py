"""The engines that run a frozen encoder quickly, and the conversion to int8."""
