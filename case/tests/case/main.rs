mod assembly;
mod case_file;
