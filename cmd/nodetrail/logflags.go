package main

import (
	"io"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
)

// logFlags are --log-level and --log-format.
type logFlags struct {
	level, format string
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.level, "log-level", "info", "`LEVEL`: debug, info, warn or error")
	flags.StringVar(&f.format, "log-format", "console", "`FORMAT`: console or json")
}

func (f *logFlags) logger(w io.Writer) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(f.level)
	if err != nil {
		return nil, usagef("--log-level is debug, info, warn or error")
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime, config.EncodeDuration = zapcore.RFC3339TimeEncoder, zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	switch f.format {
	case "console":
		config.EncodeLevel, config.ConsoleSeparator = zapcore.CapitalLevelEncoder, " "
		encoder = zapcore.NewConsoleEncoder(config)
	case "json":
		encoder = zapcore.NewJSONEncoder(config)
	default:
		return nil, usagef("--log-format is console or json")
	}
	log := zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), level))

	// client-go logs every retry. Ingest reports the same outages in a few lines.
	if klog.SetLogger(logr.Discard()); level == zapcore.DebugLevel {
		klog.SetLogger(zapr.NewLogger(log.Named("client-go")))
	}
	return log, nil
}
