mod case_file;
