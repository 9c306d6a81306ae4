#pragma once

void print(const char* text);
