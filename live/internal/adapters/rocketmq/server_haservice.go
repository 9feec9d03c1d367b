package rocketmq

import (
	"encoding/binary"
	"slices"
)

// noHAService replaces RocketMQ's replication service, which listens on every interface,
// whatever the configuration says, and serves message bodies to anyone who connects.
const noHAService = "NoHAService"

// assembleNoHAService assembles this class, since users may have no Java compiler:
//
//	public class NoHAService extends org.apache.rocketmq.store.ha.DefaultHAService {
//	    public void start() {}
//	    public void shutdown() {}
//	}
//
// The format is chapter 4 of the Java Virtual Machine Specification.
func assembleNoHAService() []byte {
	const (
		java8                                        = 52
		public, super                                = 0x01, 0x20
		tagText, tagClass, tagMethod, tagNameAndType = 1, 7, 10, 12
		loadThis, invokeSpecial, returnVoid          = 0x2a, 0xb7, 0xb1
	)
	var constantPool []byte
	entryCount := 0
	addConstant := func(tag byte, content []byte) int {
		constantPool = append(append(constantPool, tag), content...)
		entryCount++
		return entryCount
	}
	addText := func(s string) int { return addConstant(tagText, append(encodeUint16s(len(s)), s...)) }

	this := addConstant(tagClass, encodeUint16s(addText(noHAService)))
	parent := addConstant(tagClass, encodeUint16s(addText("org/apache/rocketmq/store/ha/DefaultHAService")))
	constructor, noArguments, codeAttribute := addText("<init>"), addText("()V"), addText("Code")
	parentConstructor := addConstant(tagMethod, encodeUint16s(parent, addConstant(tagNameAndType, encodeUint16s(constructor, noArguments))))

	encodeMethod := func(name int, code ...byte) []byte {
		// One stack slot, one local, the code's 32-bit length, the code, no handlers, no attributes.
		body := slices.Concat(encodeUint16s(1, 1, 0, len(code)), code, encodeUint16s(0, 0))
		return append(encodeUint16s(public, name, noArguments, 1, codeAttribute, 0, len(body)), body...)
	}
	methods := [][]byte{
		encodeMethod(constructor, loadThis, invokeSpecial, 0, byte(parentConstructor), returnVoid),
		encodeMethod(addText("start"), returnVoid),
		encodeMethod(addText("shutdown"), returnVoid),
	}
	const noInterfaces, noFields, noAttributes = 0, 0, 0
	return slices.Concat(
		encodeUint16s(0xcafe, 0xbabe, 0, java8, entryCount+1), constantPool,
		encodeUint16s(public|super, this, parent, noInterfaces, noFields, len(methods)), slices.Concat(methods...),
		encodeUint16s(noAttributes))
}

// encodeUint16s encodes 16-bit numbers as a class file does.
func encodeUint16s(values ...int) (encoded []byte) {
	for _, value := range values {
		encoded = binary.BigEndian.AppendUint16(encoded, uint16(value))
	}
	return encoded
}
