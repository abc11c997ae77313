package digest

// GeneratedNames returns patterns for the file names that generators commonly write.
func GeneratedNames() []string {
	return []string{
		"*.min.js", "*.min.css", "*.js.map", "*.css.map", "*.pb.go", "*.pb.cc", "*.pb.h", "*_pb2.py", "*_pb2_grpc.py", "*_pb.js",
		"*.gen.*", "*_gen.go", "*.generated.*", "*_generated.*", "zz_generated*", "*.g.dart", "*.designer.cs",
	}
}
