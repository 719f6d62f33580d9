const char variant_name[] = "plain";
